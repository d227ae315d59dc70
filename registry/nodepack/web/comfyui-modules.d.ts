// The two modules of ComfyUI's frontend that the tab imports. ComfyUI serves them, so they are not in this project.

declare module "*/scripts/api.js" {
  export const api: {
    user?: string;
    apiURL(path: string): string;
    fetchApi(path: string, options?: RequestInit): Promise<Response>;
  };
}

declare module "*/scripts/app.js" {
  // biome-ignore lint/suspicious/noExplicitAny: its shape differs between the frontend's releases
  export const app: any;
}
