"""The batch run behind `genrotda run` and run_all.sh."""
