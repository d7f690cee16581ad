import random

import pytest

from support.machines import WITH_TOKEN, http_agent, hub, machine, push, tls_proxy

pytestmark = pytest.mark.process(commands=[])


def test_a_hub_is_filled_and_searched_through_nginx_with_tls(home, tmp_path):
    laptop = machine(tmp_path, "laptop")
    laptop.codex_session("why do webhook retries pile up?", f"See {random.Random(1).randbytes(3000).hex(' ')}")
    with hub(home) as server:
        locations = f"""
            location / {{ proxy_pass {server.url}; proxy_set_header Host $http_host; client_max_body_size 64m; }}
            location /narrow/ {{ proxy_pass {server.url}/; client_max_body_size 1k; }}
            location /moved/ {{ return 307 {server.url}/ingest; }}
        """
        with tls_proxy(machine(tmp_path, "proxy"), locations) as (url, certificate):
            trusting = {"SSL_CERT_FILE": certificate}

            def failure(path, env):
                done = laptop.attempt("push", url + path, env=WITH_TOKEN | env)
                assert done.returncode == 1
                return done.stderr

            assert "certificate is not trusted" in failure("", {})
            assert "follows no redirect" in failure("/moved", trusting)
            assert "client_max_body_size 64m" in failure("/narrow", trusting)
            assert push(laptop, url, env=trusting)["added"] == 1
            with http_agent(url, certificate) as agent:
                assert [hit["host"] for hit in agent.search("webhook retries")] == ["laptop"]
