"""The fitted models behind the table estimators. `protocol` says what each must do."""
