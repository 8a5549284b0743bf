import { bankmlMeter } from '../meters/bankml.ts'
import { chatDialect } from '../protocol/dialects/chat.ts'
import { listIds, modelEntries } from './llamacpp.ts'
import { ollamaServer } from './ollama.ts'
import { FIXED_SAMPLING, type ProviderSpec } from './provider.ts'

export const bankml: ProviderSpec = {
  defaultUrl: 'http://127.0.0.1:18093',
  startHint: 'Start it with `bankml serve --native`, or give its address in `url`.',
  defaults: FIXED_SAMPLING,
  lacks: [],
  async connect(probe, { model }) {
    const version = await probe('/api/version')
    if (version.ok) return { ...(await ollamaServer(probe, model, version.json)), meter: await bankmlMeter(probe) }
    // bankML is in proxy mode. Do not request /props, because that loads the model.
    return {
      dialect: chatDialect,
      models: async () => listIds(modelEntries((await probe('/v1/models')).json)),
      identity: async () => ({}),
    }
  },
}
