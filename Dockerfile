FROM python:3.11-slim
COPY pyproject.toml README.md LICENSE NOTICE /src/
COPY src /src/src
RUN pip install --no-cache-dir "/src[postgres]" \
    && useradd --uid 10001 zt \
    && install -d -o zt -m 700 /data
USER 10001
# The judge is off by default; docs/judge.md says how to turn it on.
ENV ZT_HOME=/data ENABLE_AGENT_ALIGNMENT=0
VOLUME /data
WORKDIR /data
EXPOSE 9001
ENTRYPOINT ["zt"]
CMD ["serve", "--host", "0.0.0.0", "--port", "9001"]
