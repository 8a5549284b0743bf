import { conductOne } from '../engine/conduct.ts'
import { Session } from '../engine/session.ts'
import { planLoad } from '../request/load.ts'
import { openWorkload } from '../request/open-workload.ts'
import type { BenchmarkOptions } from '../request/options.ts'
import { makePlan } from '../request/plan.ts'
import { requestStage } from '../request/request-lane.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { onlyOptions } from '../support/validate.ts'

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
