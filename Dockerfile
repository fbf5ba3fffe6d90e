FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/insightgap \
    && /opt/insightgap/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# tini passes signals on, and reaps Postgres, which detaches itself. The font is for Chinese in PDFs.
# Debian drops superseded versions, so pinning them would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-wqy-microhei tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home insightgap \
    && install --directory --owner insightgap --group insightgap /data
COPY --from=build /opt/insightgap /opt/insightgap

# The database and all downloads, which are Postgres itself and the embedding model, stay in /data.
ENV PATH=/opt/insightgap/bin:$PATH \
    INSIGHTGAP_HOME=/data \
    XDG_CACHE_HOME=/data/cache \
    INSIGHTGAP_LISTEN=0.0.0.0:8080
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080

HEALTHCHECK --interval=15s --timeout=5s --start-period=3m CMD ["python", "-P", "-m", "bot.probe"]
ENTRYPOINT ["tini", "--", "python", "-P", "-m", "bot.container"]
CMD ["serve"]
