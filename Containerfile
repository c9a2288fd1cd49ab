# Packages the binary of a release build: see docs/install.md.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Python runs local skills, and the certificates are for fetching the model.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/skillroute skillroute
COPY skillroute /usr/local/bin/

USER skillroute
# The registry, the model and the embedding cache are all under this home.
VOLUME /var/lib/skillroute
ENV SKILLROUTE_LISTEN=0.0.0.0:7340
EXPOSE 7340
ENTRYPOINT ["skillroute"]
CMD ["serve"]
