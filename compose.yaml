services:
  zt:
    build: .
    ports: ["127.0.0.1:9001:9001"]
    environment:
      ZT_DATABASE_URL: postgresql://zt@postgres/zt
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
      ZT_TOKEN: ${ZT_TOKEN:?choose a long random operator token}
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      ENABLE_AGENT_ALIGNMENT:
      LF_ALIGNMENT_MODEL:
      LF_ALIGNMENT_API_BASE:
      LF_ALIGNMENT_API_KEY:
    # The signing key, and zt.yaml if you add one.
    volumes: ["home:/data"]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: zt
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "zt"]
      interval: 2s
      retries: 30

volumes:
  home:
  postgres:
