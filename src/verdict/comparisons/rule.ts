import * as v from 'valibot'
import {
  CALL_METRICS,
  type ComparedMetric,
  METRICS,
  RUN_METRICS,
  type RunMetric,
} from '../../result/metrics/metrics.ts'
import { fraction } from '../../support/quantities.ts'
import { choice } from '../../support/validate.ts'

export const DEFAULT_METRICS: ComparedMetric[] = ['tokPerSec', 'ttftMs', 'latencyMs']
/** Added to the defaults when two functions are compared. */
export const DEFAULT_RUN_METRICS: RunMetric[] = ['runMs', 'firstByteMs', 'runCostUsd']
export const DEFAULT_TOLERANCE = 0.05
export const DEFAULT_PAIRS = 300

/**
 * A replay uses the rule version that it was recorded with, so its verdict never changes. Version 1 has no tail test.
 * Versions 1 and 2 judge the rate of one stream by default, even under load.
 */
export const RULE_VERSION = 3

/** The fraction of pairs that a metric may lack by chance, as when a busy machine reads a whole stream at once. */
export const MAX_LOST_FRACTION = 0.2

export const metricName = choice<readonly ComparedMetric[]>(
  [...CALL_METRICS, ...RUN_METRICS].filter((metric) => !METRICS[metric].signed),
)

export const metricList = v.pipe(
  v.array(metricName, 'must be a list of metrics'),
  v.minLength(1, 'must name at least one metric.'),
  v.transform((metrics) => [...new Set(metrics)]),
)

export const tolerance = v.pipe(fraction, v.ltValue(1, 'must be under 100%.'))
