site_name: rlxray
site_description: See what a deep RL agent has learned, and what is wrong with it
strict: true
use_directory_urls: false
hooks: [docs/site_hooks.py]
exclude_docs: "*.py\n__pycache__/"
not_in_nav: /source/
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: readthedocs
  # It would fetch its highlighter from the network.
  highlightjs: false
extra_css: [site.css]
markdown_extensions: [mkdocs-click, pymdownx.superfences, { pymdownx.highlight: { noclasses: true } }, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            filters: ["!^_"]
nav:
  - index.md
  - Guides: [audit.md, diagnose.md, explain.md, robots.md, compare.md, training.md, ci.md]
  - Topics: [recording.md, logs.md, runs.md, agents.md, reports.md, trust.md, sweeps.md, gpu.md]
  - Reference: [api.md, commands.md, diagnoses.md, run-folder.md, agent-file.md]
  - Methods: [methods.md, saliency.md, stability.md, networks.md]
  - Measurements: [accuracy.md, training-results.md, speed.md]
  - Project: [contributing.md, CHANGELOG.md]
