site_name: vascdask
site_description: Measured graphs from 3-D images of blood vessels
use_directory_urls: false  # so that the built pages open from a disk, with no server

theme:
  name: mkdocs
  highlightjs: false  # it would be fetched from another host

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Guide:
      - Your first stack: guide/first-stack.md
      - Judging and correcting a tracing: guide/judging-and-correcting.md
      - A study: guide/a-study.md
      - Time series: guide/time-series.md
      - Whole organs: guide/whole-organs.md
      - Your own network: guide/your-own-network.md
      - A nightly inbox: guide/nightly-inbox.md
  - Reference:
      - Commands: commands.md
      - Python API: python.md
      - Tracing:
          - Inputs: inputs.md
          - Running: running.md
          - Your own mask or network: own-network.md
          - Outputs: outputs.md
          - Exports and other graphs: exports.md
      - Checking and correcting:
          - The report: report.md
          - The viewer: viewer.md
          - Editing: editing.md
      - Analysis:
          - Measures and groups: measures.md
          - Vessel classes: classes.md
          - Direction and flow: flow.md
          - Registration: registration.md
          - Tracking: tracking.md
      - Large and unattended runs:
          - Resuming, clusters and object stores: interruptions.md
          - Ingestion and the settings file: ingestion.md
          - Deployment: deployment.md
  - How it works:
      - Methods: methods.md
      - Accuracy: accuracy.md
      - Performance: performance.md
      - Timings: timings.md
      - Limits: limits.md
      - Phantoms: phantoms.md
  - Glossary: glossary.md
  - For contributors: design.md
