FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/chronicle && /opt/chronicle/bin/pip install --no-cache-dir .

FROM python:3.13-slim
# Anyone may read the home folder, so that `docker run --user` can run as the owner of the histories mounted in it.
RUN useradd --create-home --user-group --uid 1000 chronicle \
    && chmod 755 /home/chronicle \
    && install -d -o chronicle -g chronicle -m 700 /data
COPY --from=build /opt/chronicle /opt/chronicle
ENV PATH=/opt/chronicle/bin:$PATH HOME=/home/chronicle CHRONICLE_BASE_DIR=/data
USER 1000:1000
WORKDIR /home/chronicle
VOLUME /data
ENTRYPOINT ["chronicle"]
CMD ["serve"]
