"""Bundles are no business of the user's."""

import mapmill as mm


def test_a_stage_reports_its_records_and_not_its_bundles(cluster):
    pairs = mm.from_pairs(((number % 7, number) for number in range(9_999)), splits=2)
    pairs.reduce(lambda key, values: len(values)).count()
    mapping, reducing = mm.last_job().status().stages
    assert (mapping.records_written, reducing.stats.records_read) == (9_999, 9_999)
    pairs.reduce("sum").count()
    assert mm.last_job().status().stages[0].records_written == 2 * 7
