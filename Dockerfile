# Functions travel as bytecode, so this must be the minor version that clients run.
ARG PYTHON_VERSION=3.11
FROM python:${PYTHON_VERSION}-slim

ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore

# A new volume takes its owner and mode from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home mapmill \
    && install -d -o mapmill -g mapmill -m 700 /state /run/mapmill \
    && install -d -o mapmill -g mapmill /shared

COPY requirements.txt /opt/mapmill/
RUN pip install -r /opt/mapmill/requirements.txt

# What jobs import, as in "pandas scikit-learn".
ARG EXTRA_PACKAGES=""
RUN if [ -n "$EXTRA_PACKAGES" ]; then pip install $EXTRA_PACKAGES; fi

COPY . /opt/mapmill
RUN pip install --no-deps /opt/mapmill && chmod -R a+rX /opt/mapmill

USER mapmill
WORKDIR /home/mapmill
ENV MAPMILL_LISTEN=0.0.0.0:50051 MAPMILL_HTTP=0.0.0.0:8080 MAPMILL_STATE=/state
ENTRYPOINT ["python", "/opt/mapmill/deploy/entrypoint.py"]
CMD ["--help"]
