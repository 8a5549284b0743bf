import { expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { mockOllama } from '../support/servers.ts'

/** An app with one call for each context length. The server reloads the model whenever that changes. */
async function findReloadWarning(contextLengths: number[]) {
  const { url } = await mockOllama()
  const { warnings } = await observe(async () => {
    for (const num_ctx of contextLengths) {
      const body = JSON.stringify({ model: 'demo', messages: [{ role: 'user', content: 'Hi' }], options: { num_ctx } })
      await (await fetch(`${url}/api/chat`, { method: 'POST', body })).text()
    }
  })
  return warnings.find(({ code }) => code === 'reloaded')?.message
}

test('an app that reloads the model on every call is told why', async () => {
  expect(await findReloadWarning([2048, 8192])).toMatch(/runs 1, 2, 3, 4 and 5.*num_ctx/)
})

test('an app that keeps the model loaded has no such warning', async () => {
  expect(await findReloadWarning([2048, 2048])).toBeUndefined()
})
