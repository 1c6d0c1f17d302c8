# The committed study: ./run_all.sh -f notebooks/study.yml does what ./run_all.sh does.
# For your own, see docs/study-your-city.md. ./run_all.sh --help lists every parameter.

# The place and its data
name: Jersey City
data: ""  # a folder, from this file; empty downloads Citi Bike's files
system: jc
month: 3
years: [2021, 2022, 2023, 2024, 2025, 2026]

# How to read it. Citi Bike's layout needs no columns, stations or timezone.
min_seconds: 60

# The protocol
min_trips: 10
unlabelled_from: 8
test_from: 15
n_source: 4000
n_labelled: 500
n_unlabelled: 1000
seeds: 10
pair_seeds: 3
stress_seeds: 2

# The method
generator_steps: 150
keep_mass: 0.8
reg: 0.05
target_weight: 2
