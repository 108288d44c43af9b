# The full image has the compiler and headers that mysqlclient needs.
FROM python:3.11-bookworm AS build
ARG EXTRAS=mysql,oracle,odbc,avro,msk
COPY . /src
RUN python -m venv /opt/oni && /opt/oni/bin/pip install --no-cache-dir "/src[$EXTRAS]"

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends libmariadb3 libxml2 unixodbc \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/oni oni
COPY --from=build /opt/oni /opt/oni
ENV PATH=/opt/oni/bin:$PATH ONI_CONFIG=/etc/oni/cfg.yml
USER 10001
WORKDIR /var/lib/oni
CMD ["oni", "--help"]
