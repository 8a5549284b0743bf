// The code that runs in the base's process during a revision comparison.

import { fileURLToPath } from 'node:url'
import { chooseCallSource } from '../app/call-source.ts'
import { type Coordinator, FunctionDriver } from '../app/driver.ts'
import type { AppFunction } from '../app/invoke.ts'
import type { ObservePlan } from '../app/plan.ts'
import type { Session } from '../engine/session.ts'
import type { Plan } from '../request/plan.ts'
import { setUnrefTimeout } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import type { Rpc } from '../support/threads/rpc.ts'
import { type BaseMethods, connectSocket, describeInputs, type ParentMethods } from './methods.ts'

export type SidePlan = { plan: Plan; fn?: undefined } | { plan: ObservePlan; fn: AppFunction }

/** Lists loaded scripts through the inspector, which sees them whichever module loader was used. */
function listLoaded(): string[] {
  const inspector = new (onDemand('node:inspector').Session)()
  const urls: string[] = []
  inspector.connect()
  inspector.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url))
  inspector.post('Debugger.enable')
  inspector.disconnect()
  return urls.map((url) => (url.startsWith('file:///') ? fileURLToPath(url) : url))
}

/** The options that can be sent as JSON. */
const pickSent = ({ signal, onProgress, normalize, given, ...plain }: Plan): JsonObject => plain

/** While a model call is in flight, the base tells the parent at this interval that it has not hung. */
const HEARTBEAT_MS = 500

/**
 * The parent owns the locks and the step names, and does all waiting between runs. The base sends it as few messages as
 * possible during a run, because waking the parent would slow only the base.
 */
function joinParent(parent: Rpc<ParentMethods>): Coordinator {
  const tell = (asked: Promise<unknown>) => void asked.catch(() => {})
  const claimed = new Set<string>()
  return {
    nameSteps: (calls) => parent.call('nameSteps', calls),
    beginAttempt: async () => ({
      claim(lockName) {
        if (!claimed.has(lockName)) tell(parent.call('claim', lockName))
        claimed.add(lockName)
      },
      onCall(ended) {
        let cancel = () => {}
        const beat = () => {
          cancel = setUnrefTimeout(HEARTBEAT_MS, () => {
            tell(parent.call('heartbeat', null))
            beat()
          })
        }
        beat()
        void ended.then(() => cancel())
      },
      isAlone: () => parent.call('isAlone', null),
      async waitForTurn() {},
    }),
  }
}

/** Serves runs until the parent disconnects. It then throws, to skip the rest of the test but still run its hooks. */
export async function serveBase(session: Session, path: string, { plan, fn }: SidePlan): Promise<never> {
  const driver = () => functionDriver ?? fail('A request is sent by the parent.')
  const setup = () => driver().setup()
  const methods: BaseMethods = {
    describe: () => (fn ? { inputs: describeInputs(plan.inputs) } : { request: pickSent(plan) }),
    listLoaded,
    prepare: () => driver().prepare().then(setup),
    run: async (turn) => ({ run: await driver().run(turn), setup: setup() }),
    close: async () => ({ amended: await driver().close(), setup: setup() }),
  }
  const socket = onDemand('node:net').connect(path)
  const parent = connectSocket<ParentMethods>(socket, methods)
  const app = fn && { fn, plan, callSource: chooseCallSource(session, plan) }
  const functionDriver = app && new FunctionDriver(session, app, joinParent(parent))
  session.onEnd(async () => void socket.destroy())
  await new Promise((resolve) => socket.on('close', resolve))
  return fail('The race is over.')
}
