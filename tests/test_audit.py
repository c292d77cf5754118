"""The audit must pass the shipped mechanisms, and catch broken ones.

Seeded noise of the right size stands in for OpenDP's in the broken runs, so that they give the same result every time.
"""

import numpy as np
import pytest

from hushrec import Scale
from hushrec.evaluation import audit
from hushrec.privacy import keys, mechanisms, reports
from hushrec.privacy.gaussian import GRID, SimulatedNoise
from hushrec.seller import private


def failures(trials=600):
    mode = private.PrivateMode(3, 1e-6, Scale.of())
    return (finding.case for finding in audit.check_publish(mode, trials) if not finding.passed)


@pytest.fixture
def noise(monkeypatch):
    def use(factor=1.0, reseed=False):
        shared = np.random.default_rng(0)
        monkeypatch.setattr(
            private,
            "SecureNoise",
            lambda deviation: SimulatedNoise(deviation * factor, np.random.default_rng(0) if reseed else shared),
        )

    return use


def test_shipped_mechanisms_pass(command):
    result = command("audit --trials 300")
    assert "false" not in result.out and "whole catalogue" in result.out and "The audit passed" in result.err


def test_catches_halved_noise(noise):
    noise(factor=0.5)
    assert next(failures(1000))


def test_catches_a_missing_bound(noise, monkeypatch):
    noise()
    monkeypatch.setattr(
        private,
        "bounded_contributions",
        lambda _, ratings, norm: (np.array([ratings * 0 + 1, (ratings - 3) / 2]) * GRID * 0.7).astype(int),
    )
    assert "whole catalogue" in next(failures())


def test_catches_a_reused_seed(noise):
    noise(reseed=True)
    assert next(failures(200))


def test_catches_addresses_that_are_not_folded(noise, monkeypatch):
    noise()
    monkeypatch.setattr(keys, "canonical_key", lambda name: name)
    assert "spellings" in next(failures(200))


def test_catches_a_reused_seed_in_perturb(monkeypatch):
    monkeypatch.setattr(audit, "draw_reports", lambda *given: reports.draw_reports(*given, np.random.default_rng(0)))
    assert any("repeat" in finding.check and not finding.passed for finding in audit.check_sampler())


def test_catches_a_table_with_too_little_noise(monkeypatch):
    monkeypatch.setattr(
        audit,
        "choose_mechanism",
        lambda choice, epsilon, scale: mechanisms.choose_mechanism(choice, 2 * epsilon, scale),
    )
    assert not any(finding.passed for finding in audit.check_tables())
    assert not next(audit.check_sampler()).passed
