"""The batch run behind run_all.sh."""
