import { MessageChannel } from 'node:worker_threads'
import { expect, onTestFinished, test } from 'vitest'
import { InferenceBudgetError } from '../../src/support/errors.ts'
import { connectRpc } from '../../src/support/threads/rpc.ts'
import { run } from './process.ts'
import { mockOllama } from './servers.ts'

function connect(methods) {
  const { port1, port2 } = new MessageChannel()
  onTestFinished(() => port1.close())
  connectRpc(port2, methods)
  return connectRpc(port1)
}

test("a method's error, or a result that cannot be sent, rejects only that call", async () => {
  const rpc = connect({
    fail: () => Promise.reject(new RangeError('too far')),
    unsendable: () => () => {},
    echo: (x) => x,
  })
  await expect(rpc.call('fail', null)).rejects.toEqual(new InferenceBudgetError('too far'))
  await expect(rpc.call('unsendable', null)).rejects.toThrow('could not be cloned')
  expect([await rpc.call('echo', 1), rpc.isIdle()]).toEqual([1, true])
})

test('closing rejects the calls in progress and all later ones', async () => {
  const rpc = connect({ hang: () => new Promise(() => {}) })
  const hanging = rpc.call('hang', null)
  expect(rpc.isIdle()).toBe(false)
  rpc.close(new Error('gone'))
  await expect(hanging).rejects.toThrow('gone')
  await expect(rpc.call('hang', null)).rejects.toThrow('gone')
})

test('concurrent calls are told apart when Math.random was mocked before the import', async () => {
  const { url } = await mockOllama()
  const code = `Math.random = () => 0.5
    require('./dist/index.cjs')
      .benchmark({ url: '${url}', model: 'demo', prompt: 'p', runs: 6, concurrency: 3, signal: AbortSignal.timeout(60_000) })
      .then(({ samples }) => console.log(samples.length))`
  expect(await run(process.execPath, ['-e', code])).toMatchObject({ stdout: '6\n' })
})
