"""The table estimators of format 1, frozen. Only the loader imports this folder.

Those files hold training rows and the outcome of tuning, and loading fits the model again. So
every constant and every step here is part of the format: change none of them.
"""
