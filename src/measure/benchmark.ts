import type { BenchmarkResult } from '../result/types.ts'
import { onlyOptions } from '../support/validate.ts'
import { conductOne } from './conduct.ts'
import { requestStage } from './drivers/request-lane.ts'
import { planLoad } from './load.ts'
import { openWorkload } from './open-workload.ts'
import type { BenchmarkOptions } from './options.ts'
import { makePlan } from './plan.ts'
import { Session } from './session.ts'

/**
 * Calls a model and returns what was measured. It rejects on a set-up fault: a bad option, no server, an unknown model,
 * a refused key. A measured call that fails is data, in `errors`.
 */
export function benchmark(...args: [options: BenchmarkOptions]): Promise<BenchmarkResult> {
  return Session.start(
    'benchmark',
    () => makePlan(onlyOptions('benchmark()', args), 'benchmark()'),
    async (session, plan) =>
      conductOne(session, requestStage(session, planLoad(plan, await openWorkload(plan), 'benchmark()'))),
  )
}
