# The manual as a site. `./run docs` serves it, and a broken link fails the build.
site_name: plait
site_dir: build/site
hooks: [scripts/site/hooks.py]
use_directory_urls: false
theme:
  name: material
  font: false  # So that it fetches nothing.
  features: [content.code.copy, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
extra_css: [site.css]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/
nav:
  - index.md
  - Start: [tour.md, python.md, numpy.md, coming-from.md, command-line.md]
  - Compute: [promises.md, einsum.md, linear-algebra.md, files.md, profiling.md]
  - Learn: [gradients.md, transforms.md, layers.md, training.md, quantized.md, many-machines.md]
  - Devices: [devices.md, vulkan.md, webgpu.md, rocm.md]
  - Reference: [reference.md]
  - About: [benchmarks.md, changelog.md, architecture.md]
