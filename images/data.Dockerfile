# A Python kernel for data analysis: what `cellkeep run --docker` uses by default.
ARG BASE=python:3.14-slim
FROM ${BASE}
# The usual base ships no bytecode, and a user other than root cannot save any.
# Another base may bring NumPy 1, which pyarrow refuses from 26 on, without telling pip.
RUN export PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore \
    && python3 -m pip install --no-cache-dir ipykernel numpy pandas matplotlib scipy \
        altair vl-convert-python \
    && python3 -m pip install --no-cache-dir "$(python3 -c \
        'import numpy; print("pyarrow<26" if numpy.__version__.startswith("1.") else "pyarrow")')" \
    && python3 -m compileall -qq -x '/(test|site-packages|lib2to3)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
# A small font with Chinese, Japanese and Korean letters. Another base may have no way to get it.
RUN (apt-get update -qq && apt-get install -qq --no-install-recommends fonts-wqy-microhei \
        && rm -rf /var/lib/apt/lists/*) \
    || echo 'This image gets no font for Chinese, Japanese or Korean.'
