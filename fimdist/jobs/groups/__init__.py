"""`group_by`: any job, run on each group of the transactions or of a result.

`split` shuffles the encoded transactions by group. `each` runs the job: on a large group with all
workers, and on small groups whole inside a task, many to a task.
"""
