# The conda route. From this folder:
#   conda env create -f environment.yml
#   conda activate transformer-lessons
#   lessons start
name: transformer-lessons
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - charset-normalizer>=3.3.2
  - filelock>=3.15.4
  - huggingface_hub>=1.32,<3
  - ipykernel>=6.17.1
  - ipython>=7.34
  - ipywidgets>=7.7.1
  - jieba==0.42.1
  - jinja2>=3.1
  - markupsafe>=2.0
  - jupyter_client>=7.4.9
  - jupyterlab>=4.2
  - matplotlib-base>=3.11
  - nbclient>=0.10
  - nbformat>=5.10
  - numpy>=2.0
  - openpyxl>=3.1
  - pillow>=10.3
  - platformdirs>=4.2
  - psutil>=5.9
  - pytorch-cpu>=2.11,<3
  - safetensors>=0.4.5
  - seaborn-base>=0.13
  - tokenizers>=0.22.1,<1
  - tqdm>=4.66
  - traitlets>=5.7.1
  - hatchling>=1.27
  - nbval>=0.11
  - playwright-python>=1.49
  - pytest>=8.3.4
  - pytest-xdist>=3.6.1
  - pyyaml>=6
  - rouge-score>=0.1.2
  - scipy>=1.15
  - transformers>=5.17,<6
  - pip
  - pip:
      - opencc>=1.1.9
      - pylopdf-fonts-zh-cn==0.1.1
      - --editable=.
