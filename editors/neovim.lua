vim.filetype.add({ extension = { oblea = "oblea" } })
vim.api.nvim_create_autocmd("FileType", {
  pattern = "oblea",
  callback = function()
    vim.bo.commentstring = "// %s"
    vim.schedule(function() vim.bo.syntax = "java" end)
    vim.lsp.start({ name = "oblea", cmd = { "oblea", "lsp" }, root_dir = vim.fn.getcwd() })
  end,
})
