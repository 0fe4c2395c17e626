# Nacos, etcd and Redis for trying hotlimit on one machine. None has
# authentication or keeps its data, and every port is bound to loopback.
name: hotlimit

services:
  nacos:
    image: nacos/nacos-server:v2.5.3 # on ARM, use v2.5.3-slim
    environment:
      MODE: standalone
      JVM_XMS: 512m
      JVM_XMX: 512m
      JVM_XMN: 256m
    ports:
      - 127.0.0.1:8848:8848 # HTTP, with the console at /nacos
      - 127.0.0.1:9848:9848 # gRPC
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8848/nacos/v1/console/health/readiness"]
      interval: 5s
      timeout: 3s
      retries: 5
      start_period: 120s

  etcd:
    image: gcr.io/etcd-development/etcd:v3.7.4
    command:
      - /usr/local/bin/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://127.0.0.1:2379
    ports:
      - 127.0.0.1:2379:2379
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 5s
      timeout: 3s
      retries: 5

  redis:
    image: redis:7.4.2-alpine
    command: [redis-server, --save, "", --appendonly, "no"]
    ports:
      - 127.0.0.1:6379:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 3s
      retries: 5
