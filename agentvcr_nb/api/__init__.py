"""The questions that can be asked about a run, and the actions that can be taken on it.

`questions/` has a type for each question, and `answers/` one for each answer. An answer is bounded in
size and has its secrets masked. `OpenRuns` takes a question to the run that it is about. The other modules
work the answers out.
"""
