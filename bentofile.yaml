service: ranvier.services.http.service:service
include:
  - ranvier/
  - pyproject.toml
  - README.md
exclude:
  - __pycache__/
python:
  requirements_txt: requirements.txt
  lock_packages: false
envs:
  - name: BENTOML_DO_NOT_TRACK
    value: "true"
  - name: RANVIER_HOME
    value: /workspace
