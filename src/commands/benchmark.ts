import { runSingleStage } from '../engine/run-measurement.ts'
import { Session } from '../engine/session.ts'
import { planLoad } from '../request/load.ts'
import { openWorkload } from '../request/open-workload.ts'
import type { BenchmarkOptions } from '../request/options.ts'
import { makePlan } from '../request/plan.ts'
import { requestStage } from '../request/request-series.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { onlyOptions } from '../support/validate.ts'

/**
 * Calls a model several times and measures its speed. A call that fails is listed in the result's `errors`. The
 * promise rejects only on a set-up problem: a bad option, an unreachable server, an unknown model or a refused key.
 *
 * @example
 * const result = await benchmark({ model: 'qwen2.5:7b', prompt: 'Explain recursion.', runs: 5 })
 * expect(result).toHaveMedianTokPerSecAbove(40)
 */
export function benchmark(...args: [options: BenchmarkOptions]): Promise<BenchmarkResult> {
  return Session.start(
    'benchmark',
    () => makePlan(onlyOptions('benchmark()', args), 'benchmark()'),
    async (session, plan) =>
      runSingleStage(session, requestStage(session, planLoad(plan, await openWorkload(plan), 'benchmark()'))),
  )
}
