import { now, sleep } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { quote } from '../support/text.ts'
import type { Caller } from './caller.ts'

const DEADLINE_MS = 30_000
const POLL_MS = 20

/** Unloads the model and waits until the server no longer lists it. Returns `null` if the server does not say. */
export async function unload({ plan, server }: Caller, signal: AbortSignal): Promise<false | null> {
  const patienceMs = Math.min(DEADLINE_MS, plan.timeoutMs)
  const deadlineMs = now() + patienceMs
  await server.residency?.unload?.()
  for (;;) {
    const loaded = (await server.residency?.isLoaded()) ?? null
    if (!loaded) return loaded
    if (now() > deadlineMs) {
      fail(
        `${quote(plan.model)} was still loaded ${patienceMs} ms after the request to unload it, so no cold run can be made. Stop the other clients that are using it.`,
      )
    }
    await sleep(POLL_MS, signal)
  }
}
