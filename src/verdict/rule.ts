import * as v from 'valibot'
import { CALL_METRICS, type CallMetric, METRICS } from '../result/metrics.ts'
import { share } from '../support/quantities.ts'
import { choice } from '../support/validate.ts'

export const DEFAULT_METRICS: CallMetric[] = ['tokPerSec', 'ttftMs', 'latencyMs']
export const DEFAULT_TOLERANCE = 0.05

export const metricList = v.pipe(
  v.array(
    choice<readonly CallMetric[]>(CALL_METRICS.filter((metric) => !METRICS[metric].signed)),
    'must be a list of metrics',
  ),
  v.minLength(1, 'must name at least one metric.'),
  v.transform((metrics) => [...new Set(metrics)]),
)

export const tolerance = v.pipe(share, v.ltValue(1, 'must be under 100%.'))
