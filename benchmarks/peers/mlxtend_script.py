"""What `fimdist mine BASKETS.csv --min-support S` replaces: the same job with mlxtend."""

import csv
import sys
from pathlib import Path

import pandas as pd
from mlxtend.frequent_patterns import fpgrowth
from mlxtend.preprocessing import TransactionEncoder

with Path(sys.argv[1]).open(newline="") as lines:
    baskets = [[item.strip() for item in row if item.strip()] for row in csv.reader(lines)]
encoder = TransactionEncoder().fit(baskets)
frame = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
print(len(fpgrowth(frame, min_support=float(sys.argv[2]), use_colnames=True)))
