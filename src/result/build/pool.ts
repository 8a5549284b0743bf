import { median } from '../../stats/summary.ts'
import { countedSamples, summariseMetrics } from '../metrics/values.ts'
import type { BenchmarkResult } from '../types.ts'

/** Recomputes a benchmark's statistics after its samples and errors were replaced. The caller updates `totals`. */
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
