name: napari-histolex
display_name: Histolex
visibility: public
categories: [Annotation, Segmentation, Measurement, IO, Dataset]
contributions:
  commands:
    - id: napari-histolex.workbench
      title: Tissue workbench
      python_name: napari_histolex.widgets.entry:Workbench
    - id: napari-histolex.label
      title: Label regions
      python_name: napari_histolex.widgets.entry:AtLabel
    - id: napari-histolex.train
      title: Train dictionaries
      python_name: napari_histolex.widgets.entry:AtTrain
    - id: napari-histolex.review
      title: Review overlay
      python_name: napari_histolex.widgets.entry:AtReview
    - id: napari-histolex.batch
      title: Classify a cohort
      python_name: napari_histolex.widgets.entry:AtCohort
    - id: napari-histolex.symptoms
      title: Select symptoms
      python_name: napari_histolex.widgets.entry:SymptomDock
    - id: napari-histolex.colonic_glands
      title: Open colonic glands with model-labelled regions
      python_name: napari_histolex.widgets.viewer.samples:colonic_glands
    - id: napari-histolex.read_regions
      title: Import regions onto the current image
      python_name: napari_histolex.widgets.viewer.readers_writers:region_reader
    - id: napari-histolex.read_slide
      title: Open a slide
      python_name: napari_histolex.widgets.viewer.slide_reader:slide_reader
    - id: napari-histolex.read_model
      title: Load a tissue model
      python_name: napari_histolex.widgets.viewer.readers_writers:model_reader
    - id: napari-histolex.write_layer
      title: Export regions or an overlay
      python_name: napari_histolex.widgets.viewer.readers_writers:write_layer
  readers:
    - command: napari-histolex.read_regions
      filename_patterns: ["*.geojson", "*.json", "*.xml", "*.annotations", "*.ndpa"]
    - command: napari-histolex.read_model
      filename_patterns: ["*.histolex"]
    - command: napari-histolex.read_slide
      filename_patterns:
        ["*.svs", "*.ndpi", "*.mrxs", "*.scn", "*.dcm", "*.bif", "*.vms", "*.vmu", "*.svslide",
         "*.tif", "*.tiff", "*.qptiff", "*.btf", "*.tf2", "*.tf8", "*.zarr",
         "*.czi", "*.vsi", "*.isyntax"]  # the last three only to say how to convert them
      accepts_directories: true
  writers:
    # napari prefers the writer with the fewest layer types, so its own stay the default for ordinary layers.
    - command: napari-histolex.write_layer
      display_name: regions or overlay
      layer_types: ["image?", "labels?", "shapes?"]
      filename_extensions: [".geojson", ".tif", ".tiff", ".ome.tif", ".csv", ".png", ".svg", ".pdf"]
  widgets:
    - command: napari-histolex.workbench
      display_name: Tissue workbench
      tabify: true
    - command: napari-histolex.label
      display_name: Label regions
      tabify: true
    - command: napari-histolex.train
      display_name: Train dictionaries
      tabify: true
    - command: napari-histolex.review
      display_name: Review overlay
      tabify: true
    - command: napari-histolex.batch
      display_name: Classify a cohort
      tabify: true
    - command: napari-histolex.symptoms
      display_name: Select symptoms
      tabify: true
  menus:
    napari/layers/annotate:
      - command: napari-histolex.label
    napari/layers/classify:
      - command: napari-histolex.train
    napari/layers/measure:
      - command: napari-histolex.review
  sample_data:
    - command: napari-histolex.colonic_glands
      key: colonic_glands
      display_name: Colonic glands (model-labelled)
