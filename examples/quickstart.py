"""Cross-validate a lasso, print the result, and draw the path and the CV curve."""

import argparse

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_diabetes

import jaxreg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", help="a CSV file with a header row (default: the diabetes data)")
parser.add_argument("--response", help="the column to predict (default: the last)")
parser.add_argument("--family", default="gaussian", help="gaussian, binomial or poisson")
parser.add_argument("--figure", default="lasso.png", help="where to save the plots")
options = parser.parse_args()

# The diabetes data are those of Efron, Hastie, Johnstone and Tibshirani (2004).
table = pd.read_csv(options.file) if options.file else load_diabetes(as_frame=True, scaled=False).frame
response = options.response or table.columns[-1]
if response not in table:
    parser.error(f"--response must be one of {', '.join(table.columns)}")
complete = table.dropna()
if len(complete) < len(table):
    print(f"{len(table) - len(complete)} of {len(table)} rows have missing values and are left out.\n")

X = pd.get_dummies(complete.drop(columns=response), dtype=float)
cv = jaxreg.cross_validate(X, complete[response], family=options.family)
print(cv)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
cv.path.plot(left)
cv.plot(right)
figure.savefig(options.figure)
print(f"\nThe plots are in {options.figure}.")
