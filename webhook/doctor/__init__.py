"""The checks behind `doctor`, `audit` and `check`. Pure: objects in, findings out."""
