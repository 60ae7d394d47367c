"""Fills in the expected values of edge-cases.json by running each case's `pyspark` expression on Spark."""
import json
import math
import operator
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pyspark import SparkContext

os.environ["PYSPARK_PYTHON"] = sys.executable
path = Path(__file__).with_name("edge-cases.json")
cases = json.loads(path.read_text())
sc = SparkContext("local[2]")
sc.setLogLevel("OFF")


def plain(value):
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return plain(value.items())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in value]
    return value


with tempfile.TemporaryDirectory() as folder:
    sc.setCheckpointDir(folder)
    for case in cases:
        try:
            case["expected"] = plain(eval(case["pyspark"], {"sc": sc, "add": operator.add, "math": math}))
            if case["compare"] == "throws":
                print(f"{case['name']}: Spark gives {case['expected']}, and no error")
        except Exception as error:
            case["expected"] = None
            if case["compare"] != "throws":
                print(f"{case['name']}: Spark fails with {str(error)[:200]}")

path.write_text("[\n" + ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases) + "\n]\n")
