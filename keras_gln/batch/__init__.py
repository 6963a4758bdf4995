"""Batch jobs: which files to upscale, where their results go, and what may be replaced.

`plan` lists the tasks and `job` runs them, here or on a `cluster`. For each group of tasks,
`outputs` surveys what the `record` knows, a `worker` stages the files, and `outputs` commits them.
"""
