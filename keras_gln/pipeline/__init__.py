"""One picture or clip, as stages that pass plain data forward. Start reading at `pipeline.py`."""
