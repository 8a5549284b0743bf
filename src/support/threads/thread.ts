import { parentPort, Worker } from 'node:worker_threads'
import { distFile } from '../dist-file.ts'
import { fail, InferenceBudgetError, messageOf } from '../errors.ts'

export type Methods = Record<string, (argument: never) => unknown>
type Ask = { id: number; method: string; argument: unknown }
type Reply = { id: number; value?: unknown; error?: string }

/** A worker thread whose methods are called like asynchronous functions. */
export interface Thread<M extends Methods> {
  call<K extends keyof M & string>(method: K, argument: Parameters<M[K]>[0]): Promise<Awaited<ReturnType<M[K]>>>
  /** It is alive, and no call is under way. */
  isIdle(): boolean
  /** Whether the thread keeps the process from exiting, as it does at first. */
  holdProcess(holds: boolean): void
  /** Ends the thread, and with it every socket and timer that it owns. Calls under way reject. */
  stop(): Promise<void>
}

/** A quarter of the default. The rest would only add to a long run's memory. */
const resourceLimits = { maxYoungGenerationSizeMb: 12 }

/** Starts a built worker. The host's flags stay out of it: loaders and preloads would slow it or patch its sockets. */
export const spawnWorker = (name: string, workerData?: unknown): Worker =>
  new Worker(distFile(`${name}.mjs`), {
    workerData,
    resourceLimits,
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: '' },
  })

export function startThread<M extends Methods>(name: string): Thread<M> {
  const worker = spawnWorker(name)
  const waiting = new Map<number, { resolve(value: never): void; reject(error: unknown): void }>()
  let ended: Error | undefined
  let lastId = 0

  const end = (error: Error) => {
    ended ??= error
    for (const { reject } of waiting.values()) reject(ended)
    waiting.clear()
  }
  worker.on('error', (cause) => end(new InferenceBudgetError(`The ${name} failed: ${messageOf(cause)}`, { cause })))
  worker.on('exit', () => end(new InferenceBudgetError(`The ${name} has stopped.`)))
  worker.on('message', ({ id, value, error }: Reply) => {
    const caller = waiting.get(id)
    waiting.delete(id)
    if (error === undefined) caller?.resolve(value as never)
    else caller?.reject(new InferenceBudgetError(error))
  })

  return {
    call: (method, argument) =>
      new Promise((resolve, reject) => {
        if (ended) return reject(ended)
        const id = ++lastId
        worker.postMessage({ id, method, argument } satisfies Ask)
        waiting.set(id, { resolve, reject })
      }),
    isIdle: () => !ended && waiting.size === 0,
    holdProcess: (holds) => (holds ? worker.ref() : worker.unref()),
    async stop() {
      // Held again, or the process could exit before the promise settles.
      worker.ref()
      await worker.terminate()
    },
  }
}

/** The worker's side of `startThread`. */
export function serveMethods(methods: Methods): void {
  const port = parentPort ?? fail('This file runs only as a worker thread.')
  port.on('message', async ({ id, method, argument }: Ask) => {
    try {
      port.postMessage({ id, value: await methods[method]?.(argument as never) } satisfies Reply)
    } catch (error) {
      port.postMessage({ id, error: messageOf(error) } satisfies Reply)
    }
  })
}
