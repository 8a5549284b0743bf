import { median } from '../../stats/summary.ts'
import { countedSamples, summariseMetrics } from '../metrics/values.ts'
import type { BenchmarkResult } from '../types.ts'

/** A request's result that has been given other calls, with the figures that follow from them. Its totals are left. */
export function recount(result: BenchmarkResult): BenchmarkResult {
  const { conditions, samples, errors } = result
  const counted = { samples: countedSamples(result), runs: [] }
  const calls = samples.length + errors.length
  return {
    ...result,
    conditions: {
      ...conditions,
      runs: new Set([...samples, ...errors].map(({ run }) => run)).size,
      promptTokens: median(samples.map(({ promptTokens }) => promptTokens)),
    },
    errorRate: calls > 0 ? errors.length / calls : null,
    stats: summariseMetrics(counted),
  }
}
