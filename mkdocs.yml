site_name: regard
site_description: Human-centered computer vision on PyTorch
use_directory_urls: false  # so that the built site opens from disk

theme:
  name: material
  font: false
  palette: {primary: blue grey}
  features: [navigation.sections, content.code.copy]
extra_css: [manual.css]

nav:
  - Overview: index.md
  - How to:
      - Which explanation is true?: audit.md
      - Is the benchmark sound?: retraining.md
      - Does it look where people look?: gaze.md
      - Can gaze make it better?: training.md
      - Which examples teach it?: teaching.md
      - How will people read a map?: reader.md
      - Did it help real people?:
          - Run a study: study.md
          - Design: study-design.md
          - Serve: study-serving.md
          - Analyze: study-analysis.md
      - What is the driver doing?:
          - Attended objects: attended-objects.md
          - Maneuvers: maneuvers.md
      - Compare two runs: compare.md
      - Use several machines: scaling.md
  - Reference:
      - Python API: api.md
      - Command line: commands.md
      - Result files: formats.md
      - Models, images and tables: inputs.md
      - Gaze formats: gaze-formats.md
      - Explanation methods: explanations.md
      - How ROAD is scored: road.md
      - Quantus and grad-cam: peers.md
      - Limits: limits.md
  - Design:
      - Architecture: architecture.md
      - From the papers to the code: papers.md
  - Benchmarks:
      - Speed and memory: benchmarks.md
      - Every feature: feature-benchmarks.md
      - Gaze: gaze-benchmarks.md
      - Training: training-benchmarks.md
      - Retraining: retraining-benchmarks.md
      - Teaching: teaching-benchmarks.md
  - Project:
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [scripts/manual_pages.py]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            line_length: 88
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {warnings: false}
