"""The page's sections. Each is NAME.py, with `ORDER` and `build(results)`, and NAME.js.

They are found by name, so adding one changes no other file. NAME.css is optional.
"""
