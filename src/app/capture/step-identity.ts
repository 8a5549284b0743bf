// What identifies the step of a single call, whatever the other calls of its run are.

import type { CallToName } from '../../steps/step-book.ts'
import { shortHash } from '../../support/json.ts'
import type { ObservePlan } from '../plan.ts'
import type { ModelCall } from './recognise.ts'

/** The first name in the `steps` option whose test accepts the request. */
export function findLabel({ steps = {} }: ObservePlan, { dialect, model, sent }: ModelCall): string | undefined {
  // The AI Gateway takes the model's name in a header.
  const body = dialect.provider === 'ai-gateway' ? { model, ...sent } : sent
  return Object.keys(steps).find((label) => {
    try {
      return steps[label]?.(body)
    } catch {
      // A predicate that reads `messages` is also given embedding requests, which have none.
      return false
    }
  })
}

/** Equal for all rounds of a step. Digits are ignored, since a system prompt may hold the time or the round's number. */
export const stepKey = ({ label, kind, model, system }: Pick<CallToName, 'label' | 'kind' | 'model' | 'system'>) =>
  shortHash(label ?? [kind, model, system.replace(/\d+/g, '')])
