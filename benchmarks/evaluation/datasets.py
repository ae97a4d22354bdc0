"""The four data sets. In each, label 1 is the outcome that people want."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

_ADULT_COLUMNS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours country income"
)


@dataclass(frozen=True)
class Sample:
    features: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @staticmethod
    def of(features, labels, groups):
        numbers = pd.get_dummies(features, drop_first=True).to_numpy(float)
        return Sample(numbers, labels.to_numpy(int), groups.to_numpy(str))

    def first(self, count):
        return Sample(self.features[:count], self.labels[:count], self.groups[:count])

    def split(self, seed):
        """70% to train on and 30% to test on, both scaled by the training part."""
        parts = train_test_split(np.arange(len(self.labels)), test_size=0.3, random_state=seed)
        scaled = StandardScaler().fit(self.features[parts[0]]).transform(self.features)
        return [Sample(scaled[rows], self.labels[rows], self.groups[rows]) for rows in parts]


def synthetic(path):
    table = pd.read_csv(path)
    return Sample.of(table[["x1", "x2"]], table["label"], "Group " + table["group"].astype(str))


def compas(path):
    """Label 1: no new offence within two years."""
    table = pd.read_csv(path)
    table = table[table["days_b_screening_arrest"].between(-30, 30)]
    table = table[table["race"].isin(["African-American", "Caucasian"])]
    columns = ["age", "sex", "priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count", "c_charge_degree"]
    return Sample.of(table[columns], table["two_year_recid"] == 0, table["race"])


def adult(*paths):
    """Label 1: an income over $50,000."""
    options = {"names": _ADULT_COLUMNS.split(), "skipinitialspace": True, "na_values": "?"}
    table = pd.concat(pd.read_csv(path, **options) for path in paths).dropna()
    table["country"] = table["country"] == "United-States"
    features = table.drop(columns=["fnlwgt", "education", "race", "sex", "income"])
    return Sample.of(features, table["income"].str.startswith(">"), table["sex"])


def stop_and_frisk(path):
    """Label 1: no weapon was found. That is nearly everyone, so as many of them are drawn as there are others."""
    table = pd.read_csv(path, dtype=str)
    table["age"] = pd.to_numeric(table["age"], errors="coerce")
    table = table[table["race"].isin(["B", "W"]) & table["age"].notna()].copy()
    weapons = ["pistol", "riflshot", "asltweap", "knifcuti", "machgun", "othrweap"]
    table["unarmed"] = (table[weapons] == "N").all(axis=1)
    table = table.groupby("unarmed").sample((~table["unarmed"]).sum(), random_state=0)
    reasons = [column for column in table if column.startswith(("cs_", "ac_"))]
    features = table[[*reasons, "inout", "trhsloc", "radio", "age"]]
    return Sample.of(features, table["unarmed"], table["race"].map({"B": "Black", "W": "White"}))


DATA_SETS = {
    "Synthetic": (synthetic, ["preference-synthetic.csv"]),
    "COMPAS": (compas, ["compas.csv"]),
    "Adult": (adult, ["adult.data.gz", "adult.test.gz"]),
    "Stop-and-frisk": (stop_and_frisk, ["sqf-2016.csv"]),
}


def read(name, locate):
    """`locate` gives the path of a file from its name."""
    reader, files = DATA_SETS[name]
    return reader(*map(locate, files))
