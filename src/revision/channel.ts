import type { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { InferenceBudgetError, messageOf } from '../support/errors.ts'
import { parseJson } from '../support/json.ts'
import type { Methods } from '../support/threads/thread.ts'

type Message = { id: number; method: string; argument: unknown } | { id: number; value?: unknown; error?: string }

/** The other end has gone. */
export class ChannelClosed extends Error {}

/** Lets two processes call each other's methods, in lines of JSON. */
export class Channel<Theirs extends Methods> {
  readonly closed: Promise<void>
  #socket: Socket
  #waiting = new Map<number, { resolve(value: never): void; reject(error: unknown): void }>()
  #lastId = 0

  constructor(socket: Socket, ours: Methods) {
    this.#socket = socket
    this.closed = new Promise((resolve) => socket.on('close', () => resolve()).on('error', () => {}))
    void this.closed.then(() => {
      for (const { reject } of this.#waiting.values()) reject(new ChannelClosed())
    })
    createInterface({ input: socket })
      .on('line', (line) => this.#receive(parseJson(line) as Message | undefined, ours))
      .on('error', () => {})
  }

  #send(message: Message): void {
    this.#socket.write(`${JSON.stringify(message)}\n`)
  }

  async #receive(message: Message | undefined, ours: Methods): Promise<void> {
    // A process that dies can leave half a line.
    if (!message) return
    const { id } = message
    if ('method' in message) {
      try {
        this.#send({ id, value: await ours[message.method]?.(message.argument as never) })
      } catch (error) {
        this.#send({ id, error: messageOf(error) })
      }
      return
    }
    const caller = this.#waiting.get(id)
    this.#waiting.delete(id)
    if (message.error === undefined) caller?.resolve(message.value as never)
    else caller?.reject(new InferenceBudgetError(message.error))
  }

  call<K extends keyof Theirs & string>(
    method: K,
    argument: Parameters<Theirs[K]>[0],
  ): Promise<Awaited<ReturnType<Theirs[K]>>> {
    return new Promise((resolve, reject) => {
      if (this.#socket.destroyed) return reject(new ChannelClosed())
      const id = ++this.#lastId
      this.#waiting.set(id, { resolve, reject })
      this.#send({ id, method, argument })
    })
  }

  close(): void {
    this.#socket.destroy()
  }
}
