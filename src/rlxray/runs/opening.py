from pathlib import Path
from rlxray.runs.reader import *
def open_run(p): return read_run_folder(Path(p),Follower())
