# Each agent and tool server in its own container. See docs/deployment.md.
name: trip-concierge

x-container: &container
  build: ..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # For a model or a collector on the host. Docker Desktop has this name already.
  extra_hosts: ["host.docker.internal:host-gateway"]
  # Longer than SHUTDOWN_GRACE_SECONDS, so that running turns finish.
  stop_grace_period: 30s

x-healthy: &healthy
  condition: service_healthy

x-telemetry: &telemetry
  LOG_LEVEL: ${LOG_LEVEL:-}
  TRACE_CONTENT: ${TRACE_CONTENT:-}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  OTEL_EXPORTER_OTLP_HEADERS: ${OTEL_EXPORTER_OTLP_HEADERS:-}
  LANGFUSE_HOST: ${LANGFUSE_HOST:-}
  LANGFUSE_PUBLIC_KEY: ${LANGFUSE_PUBLIC_KEY:-}
  LANGFUSE_SECRET_KEY: ${LANGFUSE_SECRET_KEY:-}

x-model: &model
  LLM_MODEL: ${LLM_MODEL:-}
  LLM_BASE_URL: ${LLM_BASE_URL:-}
  LLM_API_KEY: ${LLM_API_KEY:-}

x-internal-key: &internal-key ${INTERNAL_API_KEY:?see compose/.env.example}

x-tool-server: &tool-server
  <<: *telemetry
  MCP_API_KEYS: *internal-key

x-specialist: &specialist
  <<: [*model, *telemetry]
  AGENT_API_KEY: *internal-key
  # Only the agent that hears the user keeps facts, so there is one place to forget them.
  LONG_TERM_MEMORY: "0"

x-concierge: &concierge
  <<: [*model, *telemetry]
  AGENT_API_KEY: ${AGENT_API_KEY:?see compose/.env.example}
  AUTH_JWKS_URL: ${AUTH_JWKS_URL:-}
  AUTH_ISSUER: ${AUTH_ISSUER:-}
  AUTH_AUDIENCE: ${AUTH_AUDIENCE:-}
  AUTH_USER_CLAIM: ${AUTH_USER_CLAIM:-}
  A2A_PUBLIC_URL: ${A2A_PUBLIC_URL:-}
  LONG_TERM_MEMORY: "1"
  A2A_STREAMING: "1"
  A2A_CONTEXT_IDS: uuid
  A2A_AGENTS: TRAVEL_BUDDY,RESTAURANT
  A2A_AGENT_TRAVEL_BUDDY_URL: http://travel-buddy:8080
  A2A_AGENT_TRAVEL_BUDDY_API_KEY: *internal-key
  A2A_AGENT_RESTAURANT_URL: http://restaurant:8080
  A2A_AGENT_RESTAURANT_API_KEY: *internal-key
  MCP_STOCK_URL: http://market:8080/mcp
  MCP_STOCK_API_KEY: *internal-key

x-specialists-healthy: &specialists-healthy
  travel-buddy: *healthy
  restaurant: *healthy
  market: *healthy

x-postgres-password: &postgres-password ${POSTGRES_PASSWORD:?see compose/.env.example}

x-replica: &replica
  <<: *container
  profiles: [postgres]
  command: [serve, trip-concierge]
  environment:
    <<: *concierge
    DATABASE_URL: postgres://concierge:${POSTGRES_PASSWORD}@postgres:5432/concierge
  depends_on:
    <<: *specialists-healthy
    postgres: *healthy

services:
  guide:
    <<: *container
    command: [mcp, guide]
    environment: *tool-server

  market:
    <<: *container
    command: [mcp, market]
    environment: *tool-server

  tables:
    <<: *container
    command: [mcp, restaurant]
    environment: *tool-server
    volumes: ["tables:/data"]

  travel-buddy:
    <<: *container
    command: [serve, travel-buddy]
    environment:
      <<: *specialist
      MCP_GUIDE_URL: http://guide:8080/mcp
      MCP_GUIDE_API_KEY: *internal-key
    volumes: ["travel-buddy:/data"]
    depends_on:
      guide: *healthy

  restaurant:
    <<: *container
    command: [serve, restaurant]
    environment:
      <<: *specialist
      MCP_RESTAURANT_URL: http://tables:8080/mcp
      MCP_RESTAURANT_API_KEY: *internal-key
    volumes: ["restaurant:/data"]
    depends_on:
      tables: *healthy

  trip-concierge:
    <<: *container
    profiles: [sqlite]
    command: [serve, trip-concierge]
    environment: *concierge
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    volumes: ["trip-concierge:/data"]
    depends_on: *specialists-healthy

  postgres:
    image: postgres:17
    profiles: [postgres]
    restart: unless-stopped
    environment:
      POSTGRES_USER: concierge
      POSTGRES_PASSWORD: *postgres-password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that initialises the database listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, concierge]
      interval: 2s
      retries: 30

  replica-1: *replica
  replica-2: *replica

  proxy:
    image: caddy:2
    profiles: [postgres]
    restart: unless-stopped
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro"]
    depends_on:
      replica-1: *healthy
      replica-2: *healthy

volumes:
  tables:
  travel-buddy:
  restaurant:
  trip-concierge:
  postgres:
