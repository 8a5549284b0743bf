import { expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { chatBody, mockModels, ONCE } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { refuse, serve } from '../support/servers.ts'

const SECRET = 'made-up-9f8e7d6c5b4a'

test.each(['x-session-id', 'x-signature', 'x-api-key', 'cookie'])(
  'a %s header that a server echoes in an error reaches neither the result nor the recording',
  async (name) => {
    const good = await mockModels()
    const bad = await serve(({ headers }, response) =>
      refuse(response, 403, { error: { message: `Refused ${headers[name]} today.` } }),
    )
    const init = { method: 'POST', headers: { [name]: SECRET }, body: JSON.stringify(chatBody('small', 'Be brief.')) }
    const ask = async ({ url }) => (await fetch(`${url}/v1/chat/completions`, init)).text()
    const options = { ...ONCE, source: 'record' as const, recording: unusedPath(), maxErrorRate: 0.9, keepText: true }
    const result = await observe(async () => [await ask(bad), await ask(good)], options)
    for (const text of [JSON.stringify(result), read(options.recording)]) {
      expect(text).toContain('Refused')
      expect(text).not.toContain(SECRET)
    }
  },
)
