site_name: hubless
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
use_directory_urls: false  # so that the built site also works from a folder
exclude_docs: "*.py"
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
extra_css: [style.css]

nav:
  - index.md
  - Tutorials:
      - tutorials/reproduce.md
      - tutorials/compare.md
      - tutorials/report.md
      - tutorials/photos.md
      - tutorials/search.md
  - Guides:
      - evaluate.md
      - text.md
      - transductive.md
      - extend.md
      - report.md
      - photos.md
      - networks.md
      - search.md
      - reproduce.md
      - datasets.md
      - training.md
      - clusters.md
      - api.md
  - Reference:
      - glossary.md
      - reference/commands.md
      - reference/python.md
      - reference/methods.md
      - recipes.md
      - formats.md
      - papers.md
  - About:
      - results.md
      - speed.md
      - limits.md
      - architecture.md
