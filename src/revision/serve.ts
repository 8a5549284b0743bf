// The base's side of a race, in the process that was started for it.

import { fileURLToPath } from 'node:url'
import { tappedCalls } from '../app/call-source.ts'
import { type Coordinator, FunctionDriver } from '../app/driver.ts'
import type { AppFunction } from '../app/invoke.ts'
import type { ObservePlan } from '../app/plan.ts'
import type { Session } from '../engine/session.ts'
import type { Plan } from '../request/plan.ts'
import { ifStillRunning } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { Channel } from './channel.ts'
import { type BaseMethods, describeInputs, type ParentMethods } from './methods.ts'

export type SidePlan = { plan: Plan; fn?: undefined } | { plan: ObservePlan; fn: AppFunction }

/** V8 knows every script, whichever loader gave it one. */
function listLoaded(): string[] {
  const inspector = new (onDemand('node:inspector').Session)()
  const urls: string[] = []
  inspector.connect()
  inspector.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url))
  inspector.post('Debugger.enable')
  inspector.disconnect()
  return urls.map((url) => (url.startsWith('file:///') ? fileURLToPath(url) : url))
}

/** The options that JSON can hold. */
const pickSent = ({ signal, onProgress, normalize, given, ...plain }: Plan): JsonObject => plain

/** A call that takes longer than this tells the parent that the base is waiting, and does not hang. */
const HEARTBEAT_MS = 500

/**
 * The parent holds the locks and the names of the steps, and does any waiting between the runs. It is told as little as
 * can be during a run, since waking it would slow this side alone.
 */
function joinParent(channel: () => Channel<ParentMethods>): Coordinator {
  const tell = (asked: Promise<unknown>) => void asked.catch(() => {})
  const claimed = new Set<string>()
  return {
    nameSteps: (calls) => channel().call('nameSteps', calls),
    beginAttempt: async () => ({
      claim(lockName) {
        if (!claimed.has(lockName)) tell(channel().call('claim', lockName))
        claimed.add(lockName)
      },
      onCall(ended) {
        let cancel = () => {}
        const beat = () => {
          cancel = ifStillRunning(HEARTBEAT_MS, () => {
            tell(channel().call('beat', null))
            beat()
          })
        }
        beat()
        void ended.then(() => cancel())
      },
      isAlone: () => channel().call('isAlone', null),
      async waitForTurn() {},
    }),
  }
}

/** Makes runs until the parent hangs up. It then throws, so that the rest of the test is left out and its hooks run. */
export async function serveBase(session: Session, socket: string, { plan, fn }: SidePlan): Promise<never> {
  const functionDriver =
    fn &&
    new FunctionDriver(
      session,
      { fn, plan, callSource: tappedCalls(session, plan.scope) },
      joinParent(() => channel),
    )
  const driver = () => functionDriver ?? fail('A request is sent by the parent.')
  const methods: BaseMethods = {
    describe: () => (fn ? { inputs: describeInputs(plan.inputs) } : { request: pickSent(plan) }),
    listLoaded,
    prepare: () =>
      driver()
        .prepare()
        .then(() => driver().setup()),
    run: async (turn) => ({ run: await driver().run(turn), setup: driver().setup() }),
    close: () =>
      driver()
        .close()
        .then(() => driver().setup()),
  }
  const channel: Channel<ParentMethods> = new Channel(onDemand('node:net').connect(socket), methods)
  session.onEnd(async () => channel.close())
  await channel.closed
  return fail('The race is over.')
}
