import { createGateway } from 'ai'

// The AI SDK has no variable for its gateway's address, so the app reads one. Unset, it is the real gateway.
export function register() {
  globalThis.AI_SDK_DEFAULT_PROVIDER = createGateway({ baseURL: process.env.AI_GATEWAY_BASE_URL })
}
