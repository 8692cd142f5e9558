"""scikit-learn adapters. They hold no numerics, and only they import scikit-learn."""
