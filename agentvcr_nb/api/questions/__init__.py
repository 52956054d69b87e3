"""The types of the questions. Each names the type of its answer, and its tag is its name in JSON.

`msgspec.convert` makes a question of JSON data, and refuses data that does not fit the type.
"""
